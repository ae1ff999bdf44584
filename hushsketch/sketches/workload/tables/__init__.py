"""`strategy: residual`: keeps the tables that the queries read, and no histogram of all cells.

Source. ResidualPlanner (Xiao, He, Zhang and Kifer, "An Optimal and Scalable Matrix Mechanism for
Noisy Marginals under Convex Loss Functions", 2023), and the union strategies of HDMM.

The residual R_S of a set S of attributes is their table, less its mean along each of them. A query
that keeps the part q_i of each attribute i in Q, and that is a share u_i of it, has the answer

    sum over S in Q of (product of q_i over S) . R_S (product of u_i over the rest of Q).

Under Gaussian noise each residual is measured apart. If at weight 1 that has squared sensitivity
c_S and adds l_S to the total variance, the best squared weight is in proportion to sqrt(l_S / c_S).
For whole tables no unbiased Gaussian mechanism does better. Where queries range over an attribute,
a strategy for ranges takes the place of its cells. Centring doubles the L1 sensitivity for each
attribute, so under Laplace noise the tables themselves are measured, and their residuals averaged.

Guarantee. An event adds 1 to one cell of each table, so the parts' sensitivities add up.

The paper is cited second-hand.
"""
