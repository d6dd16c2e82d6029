"""Two samples of models, read and made ready for the tests of exhaustiveness."""
