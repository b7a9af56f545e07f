apiVersion: apps/v1
kind: Deployment
metadata:
  name: models
spec:
  replicas: 3
  selector:
    matchLabels: {app: models}
  template:
    metadata:
      labels: {app: models}
    spec:
      terminationGracePeriodSeconds: 45  # The pause below, and then --shutdown_timeout_in_ms.
      containers:
        - name: server
          image: tensorlet-serve  # Your build of the Dockerfile beside this file.
          # A gRPC client keeps its connection. Ending it now and then lets new replicas get their share.
          # The limits on requests suit the memory below.
          args: [
            "--grpc_channel_arguments=grpc.max_connection_age_ms=60000,grpc.max_receive_message_length=67108864",
            "--max_request_bytes=16777216",
            "--max_pending_bytes=268435456"
          ]
          env:
            - {name: MODEL_NAME, value: model}
            - name: TENSORLET_TOKEN
              valueFrom:
                secretKeyRef: {name: models, key: token}
          ports:
            - {name: grpc, containerPort: 8500}
            - {name: rest, containerPort: 8501}
          resources:
            # The threads follow the CPU limit. The memory must hold two versions while one replaces the other.
            limits: {cpu: "2", memory: 2Gi}
          startupProbe:  # The ports open when the first load has ended.
            httpGet: {path: /healthz, port: rest}
            periodSeconds: 1
            failureThreshold: 600
          readinessProbe:
            httpGet: {path: /readyz, port: rest}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: rest}
            timeoutSeconds: 10
          lifecycle:
            preStop:  # Requests keep coming until the Service has heard that the pod is leaving.
              exec: {command: [sleep, "10"]}
          volumeMounts:
            - {name: models, mountPath: /models, readOnly: true}
      volumes:
        - name: models
          persistentVolumeClaim: {claimName: models, readOnly: true}
---
apiVersion: v1
kind: Service
metadata:
  name: models
spec:
  selector: {app: models}
  ports:
    - {name: grpc, port: 8500, targetPort: grpc}
    - {name: rest, port: 8501, targetPort: rest}
