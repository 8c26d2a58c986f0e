settle: 1s
