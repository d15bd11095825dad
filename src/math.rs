//! SQLite and the formatting of sizes and progress call two functions of the C math library. With these in their
//! place it is not loaded, which saves a twentieth of a hook's time.
#![expect(unsafe_code, reason = "they take the names of C functions, with the same signatures and results")]

#[unsafe(no_mangle)]
extern "C" fn log(number: f64) -> f64 {
    libm::log(number)
}

#[unsafe(no_mangle)]
extern "C" fn pow(base: f64, exponent: f64) -> f64 {
    libm::pow(base, exponent)
}
