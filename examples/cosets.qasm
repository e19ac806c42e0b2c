// The covariant feature map of Glick et al. (arXiv:2105.03406), on the graph of the data set `cosets`.
OPENQASM 3.0;
include "stdgates.inc";

input array[float[64], 14] x;
input float[64] theta; // the classes separate at pi / 2
qubit[7] q;

ry(theta) q;
cz q[{0, 3, 2, 1, 2, 4}], q[{2, 4, 5, 4, 3, 6}];
for int k in [0:6] {
    rz(-2 * x[2 * k + 1]) q[k];
    rx(-2 * x[2 * k]) q[k];
}
