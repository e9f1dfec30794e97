max: {total_cost: 4000}
max_total: {total_gpu_hours: 5000}
max_increase: {elapsed_days: 1}
max_total_increase: {total_cost: 10%}
