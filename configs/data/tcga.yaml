name: tcga
