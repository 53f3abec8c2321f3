"""Linear passes that check and convert matrices and labels."""
