"""Scores memories by how close their vectors are to the query's."""

import numpy as np

from ebbtide.projections.table import Array
from ebbtide.recall.population import Population
from ebbtide.recall.weights import WEIGHTS
from ebbtide.text.traits import ONE_WINDOW


def closeness(population: Population, rows: Array, vector: Array, centre: float, spread: float) -> tuple[Array, Array]:
    """For rows with vectors: how far above the usual their meaning is, and their best plain cosine.

    Part of the population's mean vector is taken off both sides, since what all its memories share tells
    none of them apart. A long text scores between its best window and its mean one, and a short turn
    between its best sentence and all of it. A sentence alone is too easily close by chance to count as the cosine.
    """
    index, mean = population.index, centre * population.mean_vector
    cosine, along = index.windows.dots(index.windows_of(rows), np.array((vector, mean))).T
    squared = float(mean @ mean)
    centred = (cosine - along - float(vector @ mean) + squared) / np.sqrt(1 - 2 * along + squared)
    if len(centred) > len(rows):
        counts = index.documents["windows"].take(rows).astype(np.intp)
        starts = np.cumsum(counts) - counts
        best, total = np.maximum.reduceat(centred, starts), np.add.reduceat(centred, starts)
        is_one = index.documents["traits"].take(rows) & ONE_WINDOW > 0
        centred = best + np.where(is_one, WEIGHTS.whole * (centred[starts] - best), spread * (total / counts - best))
        cosine = np.where(is_one, cosine[starts], np.maximum.reduceat(cosine, starts))
    usual = float((vector - mean) @ population.mean_direction(centre)) * population.trust
    return np.maximum(centred - usual, 0), cosine
