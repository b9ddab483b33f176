"""The fault harness: storms of faults on one state folder, and the promises that must hold."""
