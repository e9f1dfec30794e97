confidence: 80
max_total: {total_cost: 55000}
