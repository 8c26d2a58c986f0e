"""What texts are about: which add most to a dataset, which it lacks, and which belong together."""
