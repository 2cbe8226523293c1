"""What tables and plots call things, in the order that they show them."""

DATASETS = {
    "multinomial": "Multinomial",
    "tree": "Tree",
    "mice": "Mice",
    "mnist": "MNIST",
    "fashion": "Fashion-MNIST",
    "cifar10": "CIFAR-10",
}
BLACK_BOXES = {"oracle": "Oracle", "svc": "SVC", "forest": "Forest", "nnet": "NNet"}
METHODS = {
    "split": "Split",
    "cv_plus": "CV+",
    "jackknife_plus": "JK+",
    "jackknife_minmax": "JK+ minimax",
    "label": "Label",
    "label_max": "Label max",
    "hcc": "HCC",
    "cqc": "CQC",
    "cqc_upper": "CQC (1 − α)",
    "cqc_rf": "CQC-RF",
    "cqc_rf_upper": "CQC-RF (1 − α)",
}
FIGURES = {
    "coverage": "Coverage",
    "worst_slab": "Worst slab",
    "size": "Size",
    "size_covered": "Size given coverage",
    "x1_low": "Given X1 < 0",
    "x1_high": "Given X1 > 0",
}
