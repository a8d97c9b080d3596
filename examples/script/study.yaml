name: rings
seeds: 5
base:
  command: python train.py --seed {seed} --out {out} {options}
  options: {lr: 0.05, squares: true, decay: 1e-3}
  metric: {name: accuracy, direction: max}
variants:
  full: {}
  no-squares: {options.squares: false, against: full}
  no-decay: {options.decay: 0, against: full}
