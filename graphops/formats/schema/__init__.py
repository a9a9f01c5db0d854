"""The protobuf schema. This file makes the folder a package, without which a wheel would leave it out."""
