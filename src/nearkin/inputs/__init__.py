"""What users pass to an estimator: its checks, and tables of Polars, Arrow and Dask."""
