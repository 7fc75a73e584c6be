"""Two other uses of dual averaging: online decisions, and the kernel SVM through its dual."""

from lagrange_da.learn.online import OnlineGradientDescent, OnlineLearner
from lagrange_da.learn.svm import KernelSVM

__all__ = ["KernelSVM", "OnlineGradientDescent", "OnlineLearner"]
