"""means ~ Normal; covariances ~ inverse-Wishart; x ~ normal over its observed cells."""
