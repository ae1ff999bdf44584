"""`method: grid`: a density in up to three dimensions, from noisy masses at the nodes of a grid.

Source. Linear binning is from Wand, "Fast Computation of Multivariate Kernel Estimators" (1994).
A point is shared among the corners of its cell by nearness, so that for any weights w on the nodes

    sum_j w_j m_j = sum_x (the multilinear interpolation of w at x).

Interpolating the kernel k itself blurs it. The least-squares weights undo that: along each axis,
w = k - c (second difference of k), where c is 1/12 if k varies slowly, and 1/10 at the frequencies
of a kernel two or three cells wide. Noise of variance v gives an answer the variance v sum_j w_j^2.

Guarantee. A point's shares are whole numbers with a fixed sum, which is the sensitivity in L1 and
bounds it in L2, however many nodes there are. Random features put every point in every counter.

The paper is cited second-hand.
"""
