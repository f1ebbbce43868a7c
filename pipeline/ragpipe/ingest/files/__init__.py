"""What is particular to folders: finding files, naming them, their remembered options, and keeping in step."""
