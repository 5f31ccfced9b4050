import unittest

from orders import total


class Shipping(unittest.TestCase):
    def test_a_small_order_pays(self):
        self.assertEqual(total([1000]), 1490)

    def test_exactly_fifty_ships_free(self):
        self.assertEqual(total([2000, 3000]), 5000)
