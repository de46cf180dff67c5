"""The hinge-loss quadratic program that DTC and D-SVM share."""
