"""Fine-tuning on checked tokens. Torch is imported only once ``train`` needs its ``Trainer``."""
