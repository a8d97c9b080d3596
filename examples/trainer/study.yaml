name: trainer
seeds: 3
base:
  command: python train.py --seed {seed} --output_dir {out} {options}
  style: equals
  options:
    learning_rate: 5e-3
    warmup_steps: 10
    num_train_epochs: 4
    per_device_train_batch_size: 16
    eval_strategy: epoch
    save_strategy: "no"
    report_to: none
  # The Trainer prints the curve, to four digits, and the file has the exact scores.
  results: [stdout, "{out}/all_results.json"]
  metric: {name: accuracy, direction: max, dev: eval_accuracy}
variants:
  full: {}
  no-warmup: {options.warmup_steps: 0, against: full}
