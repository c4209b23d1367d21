"""Mining and classifying on Dask workers."""
