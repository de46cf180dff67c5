"""DTC: adapting a source model with a domain-transfer dictionary."""
