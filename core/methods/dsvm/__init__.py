"""D-SVM and MD-SVM: many linear tasks that share a dictionary of covariances."""
