"""What is kept on a disk or in a bucket: its layout, its tables and its migrations."""
