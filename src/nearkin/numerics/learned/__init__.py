"""The kernel that is learned by gradient descent: its inputs, its values, its loss and its fit."""
