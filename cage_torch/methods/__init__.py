"""The statistical methods, each fitted to a batch of training sets at once."""
