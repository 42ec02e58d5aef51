"""The methods, as plain torch modules. None knows of the Trainer."""
