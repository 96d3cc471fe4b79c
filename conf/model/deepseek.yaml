defaults:
  - hosted
  - _self_

# Booked at the list price, which is that of the peak hours. DeepSeek bills half of it at all other times.
name: deepseek/deepseek-v4-pro
