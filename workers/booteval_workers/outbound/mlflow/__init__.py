"""The MLflow Model Registry: each new model version is evaluated against the champion."""
