"""One reader for each file format. Each gives a `Grid` of cells that have no types yet."""
