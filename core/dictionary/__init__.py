"""Learning codewords: source models from scratch, and the domain-transfer dictionary (DTC)."""
