"""Google Cloud Storage. Importing `system` loads Google's client, so only the first `gs://` path does."""
