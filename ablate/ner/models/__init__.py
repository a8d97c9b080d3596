"""The families of code that train and load taggers."""
