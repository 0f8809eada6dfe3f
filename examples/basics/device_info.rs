// What the best device is, and the limits of a launch on it.

use cupric::{Device, Version};

fn main() -> cupric::Result<()> {
    let device = Device::best()?;
    let properties = device.properties();
    let free = device.free_memory_bytes()?;
    let version = |version: Option<Version>| version.map_or("none".into(), |v| v.to_string());

    println!("device              {device}");
    println!("GPUs                {}", Device::gpu_count());
    println!(
        "memory              {} MiB, {} free",
        properties.memory_bytes >> 20,
        free >> 20
    );
    println!(
        "compute capability  {}",
        version(properties.compute_capability)
    );
    println!("multiprocessors     {}", properties.multiprocessors);
    println!("warp size           {}", properties.warp_size);
    println!("threads in a block  {}", properties.max_block_threads);
    println!("largest block       {}", properties.max_block_size);
    println!("largest grid        {}", properties.max_grid_size);
    println!(
        "shared memory       {} KiB a block",
        properties.max_shared_bytes >> 10
    );
    println!("CUDA driver         {}", version(properties.driver_version));
    println!("cupric              {}", cupric::VERSION);

    assert!(free <= properties.memory_bytes);
    assert_eq!(device.is_gpu(), properties.compute_capability.is_some());
    Ok(())
}
