"""Linear and logistic mixed models, on plain arrays.

The model is eta = X beta + Z b, with b ~ N(0, sigma^2 Sigma) and Sigma = Lambda Lambda' block diagonal
(Bates, Maechler, Bolker & Walker 2015). `design` states it, `layout` and `elimination` factorise it, `linear` and
`logistic` give each family's deviance, `optimise` minimises it, and `robust` tests the coefficients.
"""
