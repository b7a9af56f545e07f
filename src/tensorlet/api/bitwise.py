"""Operations on the bits of integers."""

from tensorlet.api.factories import binary, name_functions, unary

__all__ = ["bitwise_and", "bitwise_or", "bitwise_xor", "invert", "left_shift", "right_shift"]

invert = unary("Invert")
bitwise_and = binary("BitwiseAnd")
bitwise_or = binary("BitwiseOr")
bitwise_xor = binary("BitwiseXor")
left_shift = binary("LeftShift")
right_shift = binary("RightShift")
name_functions(globals())
