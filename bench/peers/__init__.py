"""What ablate is compared with. These modules run in processes of their own."""
