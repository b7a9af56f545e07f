from tensorlet.cli import main

main(prog_name="tensorlet")
