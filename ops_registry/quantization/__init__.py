"""Quantisation: conversion to and from quantised integers, and its simulation in floats."""
