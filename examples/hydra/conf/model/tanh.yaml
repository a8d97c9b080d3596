activation: numpy.tanh
width: 30
