"""Posteriors of one measurement. Arguments broadcast, so a catalogue is one call."""
