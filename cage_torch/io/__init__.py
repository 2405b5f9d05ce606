"""Files: readers, the HDF5 formats, downloads and results."""
