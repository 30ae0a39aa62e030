"""Calls that leave the service: webhooks, and the MLflow registry."""
