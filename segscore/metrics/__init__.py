"""The intermediates that need kernels: surface distances, objects, lesions and shapes."""
