"""Before planning: cuts units finer and rewords statements, keeping their TensorFlow 1 meaning, so that a plan fits."""
