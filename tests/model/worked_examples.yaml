# Each example gives inputs, and results that were worked out by hand from docs/method.md. null is "does not apply".
- about: 7B on 140B tokens on 64 H100s
  given: {parameters_b: 7, tokens_b: 140, gpu: H100, gpu_count: 64, mfu_percent: 40, price_per_gpu_hour: 2, power_w: 700, pue: 1.2}
  gives:
    flops: 5.88e+21                # 6 × 7e9 × 140e9
    pf_days: 68.0555556
    effective_tflops: 395.6        # 989 × 0.4
    gpu_hours: 4128.749579         # 5.88e21 / (395.6e12 × 3,600)
    hours: 64.5117122
    days: 2.687988
    rental_cost: 8257.499157
    tokens_per_second: 602819.05
    gpus_for_7_days: 25
    gpus_for_30_days: 6
    gpus_for_90_days: 2
    reference_tokens_b: 140
    reference_multiple: 1
    gpu_energy_kwh: 2890.12471
    adjusted_energy_kwh: 3468.14965
    total_gpu_hours: 4128.749579
    total_cost: 8257.499157
    model_state_gb: 112            # 16 bytes a parameter
    min_gpus_for_memory: 2
    fits_in_memory: true
    meets_deadline: null
    gpu_hours_low: null

- about: LoRA has no weight gradients, and optimizer state for its adapter alone
  given: {method: PEFT, parameters_b: 70, examples: 250000, tokens_per_example: 2000, epochs: 2, mfu_percent: 40, gpu_count: 4, zero_stage: 3}
  gives:
    tokens_b: 1
    flops: 2.8e+20                 # 4 × 70e9 × 1e9
    model_state_gb: 151.2          # 2 × 70 + 16 × 0.7
    state_gb_per_gpu: 37.8
    reference_tokens_b: null

- about: no price, count or power gives no cost, days or energy
  given: {parameters_b: 1, tokens_b: 36, peak_tflops: 100, mfu_percent: 60}
  gives: {gpu_hours: 1000, days: null, tokens_per_second: null, rental_cost: null, total_cost: null, gpu_energy_kwh: null}

- about: a mixture of experts works on its active parameters, and holds them all
  given: {parameters_b: 47, active_parameters_b: 13, tokens_b: 1000, gpu: H100, mfu_percent: 40}
  gives: {architecture: moe, flops: 7.8e+22, model_state_gb: 752, min_gpus_for_memory: 10, reference_tokens_b: null, tokens_per_parameter: null}

- about: without its total, a mixture of experts has no memory figures
  given: {architecture: moe, active_parameters_b: 3, tokens_b: 100}
  gives: {flops: 1.8e+21, model_state_gb: null, min_gpus_for_memory: null}

- about: FP8 takes its own peak
  given: {parameters_b: 7, tokens_per_parameter: 40, gpu: B200, precision: fp8, mfu_percent: 20}
  gives: {tokens_b: 280, peak_tflops: 4500, effective_tflops: 900, reference_multiple: 2}

- about: float noise adds no GPU and misses no deadline
  given: {parameters_b: 1, tokens_b: 378, peak_tflops: 100, mfu_percent: 35, deadline_days: 30, gpu_count: 25}
  gives: {days: 30, gpus_for_30_days: 25, gpus_for_deadline: 25, meets_deadline: true}

# From here on, 1B on 36B tokens at 100 TFLOP/s and 60 % is 1,000 GPU-hours.
- about: lost time stretches the days and the deadline counts
  given: &thousand {parameters_b: 1, tokens_b: 36, peak_tflops: 100, mfu_percent: 60, gpu_count: 10, price_per_gpu_hour: 2, lost_time_percent: 20, deadline_days: 5}
  gives: {days: 4.16666667, elapsed_days: 5.20833333, meets_deadline: false, gpus_for_deadline: 11, rental_cost: 2000, total_cost: 2500}

- about: the time available starts on the earliest day
  given: {<<: *thousand, deadline_days: 12, earliest_day: 10}
  gives: {gpus_for_deadline: 27, meets_deadline: false}     # 1,250 / 48

- about: whole nodes are billed, for every run, with contingency and a discount
  given: {<<: *thousand, gpus_per_node: 8, runs: 3, contingency_percent: 10, discount_percent: 25}
  gives: {nodes: 2, billed_gpu_hours: 2000, total_gpu_hours: 6600, node_hours: 825, compute_cost: 9900, total_flops: 6.48e+20, nodes_for_deadline: 2, gpus_to_request: 16}

- about: runs share their reserved blocks
  given: {<<: *thousand, billing_block_days: 7, runs: 4, deadline_days: 21}
  gives: {billed_gpu_hours: 1680, total_gpu_hours: 5040}    # 20.8 days are three blocks

- about: a request is in whole nodes and whole copies at once
  given: {<<: *thousand, gpu_count: 12, gpus_per_node: 8, tensor_parallel: 2, pipeline_parallel: 3}
  gives: {gpus_for_deadline: 11, gpus_to_request: 24, data_parallel: 2, zero_stage: 1, state_gb_per_gpu: 1.66666667}

- about: a request covers the memory floor
  given: {parameters_b: 70, tokens_b: 1, gpu: H100, deadline_days: 90}
  gives: {gpus_for_deadline: 1, min_gpus_for_memory: 14, gpus_to_request: 14}

- about: power, electricity, carbon, storage and egress
  given: {<<: *thousand, power_w: 500, host_power_w: 300, pue: 1.5, electricity_price_per_kwh: 0.1, region: Germany, storage_gb: 1000, egress_gb: 100}
  gives: {gpu_energy_kwh: 500, total_energy_kwh: 1500, electricity_cost: 150, co2_tonnes: 0.495, storage_months: 1, storage_cost: 20, egress_cost: 8, total_cost: 2678}

- about: storage lasts the run's whole months
  given: {<<: *thousand, gpu_count: 1, storage_gb: 1000}
  gives: {storage_months: 2, storage_cost: 40}              # 52 days

- about: half a cost is no total
  given: {parameters_b: 7, tokens_b: 140, storage_gb: 1000}
  gives: {storage_cost: 20, total_cost: null}

- about: tdp is the board power
  given: {parameters_b: 7, tokens_b: 140, gpu: A100, power_w: tdp}
  gives: {power_w: 400}

- about: steps are rounded up
  given: {<<: *thousand, batch_tokens: 7M}
  gives: {steps: 5143, tokens_per_second: 100000, seconds_per_step: 70}

- about: a measured speed gives the MFU
  given: {parameters_b: 1, tokens_b: 36, peak_tflops: 100, tokens_per_second_per_gpu: 5000}
  gives: {mfu_percent: 30, gpu_hours: 2000}

- about: failures give the lost time, and no deadline counts
  given: {<<: *thousand, lost_time_percent: null, failure_gpu_hours: 10, checkpoint_seconds: 50, restart_seconds: 360}
  gives:
    checkpoint_interval_minutes: 10                          # sqrt(2 × 50 × 3,600) s
    lost_time_percent: 23.7901                               # 1 − 600 / (3,600 × e^0.1 × (e^(650 / 3,600) − 1))
    gpus_for_deadline: null
    gpus_for_30_days: null

- about: fixed work needs no model
  given: {fixed_gpu_hours: 800, gpus_per_node: 4, contingency_percent: 25, price_per_gpu_hour: 3}
  gives: {gpu_hours: 800, total_gpu_hours: 1000, node_hours: 250, total_cost: 3000, flops: null, mfu_percent: null}

- about: gradients are synchronized over NVLink within a node
  given: {parameters_b: 9, tokens_b: 100, gpu: H100, gpu_count: 8, gpus_per_node: 8, zero_stage: 2}
  gives: {network_gb_per_s: 450, gradient_sync_seconds: 0.07, state_gb_per_gpu: 33.75}

- about: a causal mask adds six FLOPs for each layer, width and position
  given: {parameters_b: 1, tokens_b: 1, flop_convention: causal, layers: 10, hidden_size: 1000, sequence_length: 10000}
  gives: {flops: 6.6e+18}

- about: a provider's price is looked up
  given: {parameters_b: 7, tokens_b: 140, gpu: A100, provider: runpod, pricing: spot}
  gives: {price_per_gpu_hour: 0.79}

- about: money buys hours at the discounted price, for the whole row
  given: {<<: *thousand, budget_cost: 6000, discount_percent: 25, runs: 2}
  gives: {budget_gpu_hours: 4000, gpu_hours: 1000}
  capacity: {gpu_hours: 4000, tokens_b: 57.6, parameters_b: 1.6, reference_parameters_b: 1.69705627, rental_cost: 8000}

- about: without a budget, the capacity at 1 × is the scenario itself
  given: {<<: *thousand, runs: 2, contingency_percent: 20}
  capacity: {gpu_hours: 3000, tokens_b: 36, parameters_b: 1}

- about: a budget in node-hours, and attention leaves the model's size alone
  given: {parameters_b: 1, tokens_b: 1, peak_tflops: 100, mfu_percent: 60, budget_node_hours: 300, gpus_per_node: 4, flop_convention: palm, layers: 10, hidden_size: 1000, sequence_length: 10000}
  capacity: {gpu_hours: 1200, tokens_b: 36, parameters_b: null, reference_tokens_b: null}

- about: a budget in petaflop-days does not depend on the hardware
  given: {parameters_b: 176, tokens_b: 300, gpu: V100, mfu_percent: 17, budget_pf_days: 4500}
  capacity: {parameters_b: 216}

- about: a scaling law, against a search over 250,000 sizes
  given: {parameters_b: 7, tokens_b: 1400, scaling_law: hoffmann, inference_tokens_b: 1000}
  gives: {predicted_loss: 2.035808, optimal_parameters_b: 11.4855, optimal_tokens_b: 853.2496, compute_overhead_percent: 7.946901, lifetime_flops: 7.28e+22}

- about: twelve days twice, in jobs of at most 50 hours, and in a whole month of two nodes
  given: {duration_days: 12, runs: 2, gpu_count: 16, gpus_per_node: 8, price_per_node_month: 14400, max_walltime_hours: 50}
  gives: {job_count: 12, price_per_gpu_hour: 2.465753, total_cost: 28800}

- about: a running row, extrapolated from a quarter of its tokens and paid in whole blocks of 240 GPU-hours
  given: {parameters_b: 1, tokens_b: 36, peak_tflops: 100, mfu_percent: 60, gpu_count: 10, billing_block_days: 1, price_per_gpu_hour: 2, status: in progress, tokens_done_b: 9, spent_gpu_hours: 375}
  gives: {total_gpu_hours: 1200, gpu_hours_at_completion: 1500, remaining_gpu_hours: 1125, cost_at_completion: 3360, variance_percent: 25}

- about: a deadline that even the forecast's slow end meets
  given: {parameters_b: 7, tokens_b: 140, gpu: H100, gpu_count: 64, mfu_percent: auto, deadline_days: 100}
  gives: {deadline_at_risk: false}

- about: one GPU of Leonardo is 8 cores, and each of its three jobs waits 8 hours
  given: {centre: leonardo-booster, gpu_count: 1, duration_days: 3, max_walltime_hours: 24, queue_wait_hours: 8}
  gives: {billed_units: 576, billing_unit: core-hour, queue_days: 1, elapsed_days: 4}
