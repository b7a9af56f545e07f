# Build from the project's root: docker build -f examples/serving/Dockerfile -t tensorlet-serve .
FROM python:3.13 AS build
COPY . /source
RUN python -m venv /opt/tensorlet && /opt/tensorlet/bin/pip install --no-cache-dir '/source[serve]'

FROM python:3.13-slim
COPY --from=build /opt/tensorlet /opt/tensorlet
# The two variables and the ports are those of TensorFlow Serving's image.
ENV PATH=/opt/tensorlet/bin:$PATH MODEL_NAME=model MODEL_BASE_PATH=/models
EXPOSE 8500 8501
USER 65534
# With exec the server gets SIGTERM. Further arguments are its flags, and override these.
ENTRYPOINT ["sh", "-c", "exec tensorlet serve --host=0.0.0.0 --port=8500 --rest_api_port=8501 --model_name=\"$MODEL_NAME\" --model_base_path=\"$MODEL_BASE_PATH/$MODEL_NAME\" \"$@\"", "serve"]
