"""The logs in which Delta, Iceberg, Spark and Databricks say which files are a table."""
