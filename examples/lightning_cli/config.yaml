seed_everything: 7
trainer:
  max_epochs: 12
  log_every_n_steps: 2
  logger:
    class_path: pytorch_lightning.loggers.CSVLogger
    init_args: {save_dir: logs}
  callbacks:
    - class_path: pytorch_lightning.callbacks.EarlyStopping
      init_args: {monitor: val/loss, patience: 3}
    - class_path: pytorch_lightning.callbacks.ModelCheckpoint
      init_args: {monitor: val/loss}
    - class_path: pytorch_lightning.callbacks.LearningRateMonitor
model:
  net:
    class_path: main.MLP
    init_args:
      hidden: 16
      activation: torch.nn.ReLU
      dropout: 0.2
  optimizer:
    class_path: torch.optim.AdamW
    init_args: {lr: 0.02}
data:
  batch_size: 25
