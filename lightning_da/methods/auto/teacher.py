from lightning_da.methods.self_training.teacher import self_training as self_training
