"""Double-double arithmetic, Gram matrices and their factorisation."""
