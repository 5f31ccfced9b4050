"""Prices for the orders service. Amounts are in cents."""

FREE_SHIPPING_FROM = 5000
SHIPPING = 490


def total(prices):
    subtotal = sum(prices)
    if subtotal > FREE_SHIPPING_FROM:
        return subtotal
    return subtotal + SHIPPING
