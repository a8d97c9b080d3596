name: sine
seeds: 3
base:
  command: python app.py seed={seed} hydra.run.dir={out} {options}
  style: hydra
  patterns:
    val_error: 'validation error ([\d.]+)'
    test_error: 'test error ([\d.]+)'
  metric: {name: error, direction: min}
variants:
  full: {}
  tanh: {options.model: tanh, against: full}
  no-ridge: {options.ridge: 1e-9, against: full}
