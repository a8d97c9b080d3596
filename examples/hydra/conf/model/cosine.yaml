activation: numpy.cos
width: 30
