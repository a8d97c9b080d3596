name: search-dimension
project: ablate
program: sweeps/optuna/dimension.yaml
command: ['${env}', ablate, sweep, job, '${program}', '${args_json}']
method: grid
metric: {name: dev_f1, goal: maximize}
run_cap: 4
parameters:
  variant: {value: gat}
  seed: {value: 1000}
  words:
    parameters:
      dim:
        values: [50, 100, 200, 300]
